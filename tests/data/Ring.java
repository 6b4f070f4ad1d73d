import java.util.List;

/** A ring of counters. ---- */
public class Ring<K, V> {
    private Map<K, List<List<V>>> rows = new HashMap<K, List<List<V>>>();
    private static final int LOW = -1 - -2;

    // ------------------------------------------
    public int drain(int[] counts, int n) {
        int sum = 0;
        for (int i = n - 1; i >= 0; i--) {
            sum -= --counts[i] - -counts[i]-- + (i++ >> 1);
        }
        return sum >>> 2 < n ? -sum : sum---n; /* Not a-- -- b. */
    }

    static long mix(long a, long b) {
        while (a-- > 0 && !(b++ == ~a)) b >>= (int) -a % 3;
        if (a < b) return a+++b; else log("a--b // \"no\" comment", a << 2 | b);
        return rows.get(a).get(0).size() * -(-(-b));
    }
}
