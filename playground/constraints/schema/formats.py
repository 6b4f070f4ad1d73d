"""For each `format` that a regex can express, the patterns that a string must all match.

They follow jsonschema's checkers, less what a checker lets through by accident: a final newline,
digits of other scripts, stray signs in a UUID or a duration. The URI grammar is RFC 3986's.
"""

_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_BY_FOUR = "(?:0[48]|[2468][048]|[13579][26])"  # Two digits that are a multiple of four.
_MONTH_DAY = (
    "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)"
    "|(?:0[13578]|1[02])-31)"
)
_LEAP_YEAR = f"(?:[0-9]{{2}}{_BY_FOUR}|{_BY_FOUR}00)"
_DATE = f"(?:{_YEAR}-{_MONTH_DAY}|{_LEAP_YEAR}-02-29)"
_CLOCK = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_CLOCK}:[0-5][0-9](?:\.[0-9]+)?(?:[Zz]|[+-]{_CLOCK})"

_AMOUNT = r"[0-9]+(?:[.,][0-9]+)?"


def _some_of(units: str) -> str:
    """Amounts of one or more of the units, in their order: `1Y`, `1Y3D` or `2M` for "YMD"."""
    tails = (
        f"{_AMOUNT}{u}" + "".join(f"(?:{_AMOUNT}{v})?" for v in units[i + 1 :])
        for i, u in enumerate(units)
    )
    return "(?:" + "|".join(tails) + ")"


_DURATION = f"[+-]?P(?:(?:{_some_of('YMD')}|{_AMOUNT}W)(?:T{_some_of('HMS')})?|T{_some_of('HMS')})"

_HEX = "[0-9A-Fa-f]"
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = _HEX + "{1,4}"


def _ipv6() -> str:
    """Eight groups, or at most seven around `::`. An IPv4 address may stand for the last two."""
    forms = [f"(?:{_GROUP}:){{6}}(?:{_GROUP}:{_GROUP}|{_IPV4})"]
    for before in range(8):
        after = 7 - before
        tails = [f"(?:{_GROUP}:){{0,{after - 1}}}{_GROUP}"] if after else []
        tails += [f"(?:{_GROUP}:){{0,{after - 2}}}{_IPV4}"] if after > 1 else []
        forms.append(":".join([_GROUP] * before) + "::(?:" + "|".join(tails) + ")?")
    return "(?:" + "|".join(forms) + ")"


def _uri_character(extra: str) -> str:
    return f"(?:[A-Za-z0-9._~!$&'()*+,;={extra}-]|%{_HEX}{{2}})"


_HOST = rf"(?:\[(?:{_ipv6()}|v{_HEX}+\.[A-Za-z0-9._~!$&'()*+,;=:-]+)\]|{_uri_character('')}*)"
_SEGMENTS = f"(?:/{_uri_character(':@/')}*)?"
_ROOTED = (
    f"//(?:{_uri_character(':')}*@)?{_HOST}(?::[0-9]*)?{_SEGMENTS}"
    f"|/(?:{_uri_character(':@')}+{_SEGMENTS})?"
)
_SUFFIX = rf"(?:\?{_uri_character(':@/?')}*)?(?:#{_uri_character(':@/?')}*)?"
_URI = f"[A-Za-z][A-Za-z0-9+.-]*:(?:{_ROOTED}|{_uri_character(':@')}+{_SEGMENTS})?{_SUFFIX}"
_RELATIVE = f"(?:{_ROOTED}|{_uri_character('@')}+{_SEGMENTS})?{_SUFFIX}"

_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_POINTER = "(?:/(?:[^~]|~[01])*)?"
_EMAIL = r"[\s\S]*@[\s\S]*"  # All that jsonschema asks of an address is an @.

FORMAT_PATTERNS: dict[str, tuple[str, ...]] = {
    "date": (_DATE,),
    "time": (_TIME,),
    "date-time": (f"{_DATE}[Tt]{_TIME}",),
    "duration": (_DURATION,),
    "email": (_EMAIL,),
    "idn-email": (_EMAIL,),
    "hostname": (rf"{_LABEL}(?:\.{_LABEL})*\.?", r"[A-Za-z0-9.-]{1,253}\.?"),
    "ipv4": (_IPV4,),
    "ipv6": (_ipv6(),),
    "uri": (_URI,),
    "uri-reference": (f"{_URI}|{_RELATIVE}",),
    "uuid": ("-".join(f"{_HEX}{{{length}}}" for length in (8, 4, 4, 4, 12)),),
    "json-pointer": (_POINTER,),
    "relative-json-pointer": (f"(?:0|[1-9]+0?)(?:#|{_POINTER})",),
}
