// Temperature, top-k, top-p, the seed and the token limit.

const numberIn = (input) => (Number.isFinite(input.valueAsNumber) ? input.valueAsNumber : null);

export function sampling(element, { store, driver }) {
  const inputs = [...element.querySelectorAll("input")];
  for (const input of inputs) {
    input.addEventListener("input", () => {
      const { sampling } = store.state.setup;
      // The limit is no part of the setup: raising it lets the same run go on.
      const isLimit = input.name === "max_tokens";
      if (isLimit) store.set({ maxTokens: numberIn(input) });
      driver.edit({
        sampling: isLimit ? sampling : { ...sampling, [input.name]: numberIn(input) },
      });
    });
  }

  store.watch(
    ({ setup, maxTokens }) => [setup.sampling, maxTokens],
    (settings, maxTokens) => {
      const values = { ...settings, max_tokens: maxTokens };
      for (const input of inputs) {
        if (numberIn(input) !== values[input.name]) input.value = values[input.name] ?? "";
      }
      element.querySelector("summary span").textContent = describe(
        store.state.host === "file" ? settings : values,
      );
    },
  );

  store.watch(
    ({ problem }) => [problem?.place === "sampling" && problem],
    (problem) => (element.open ||= Boolean(problem)),
  );
}

function describe(values) {
  if (Object.values(values).includes(null)) return "a field is empty";
  const { temperature, top_k: topK, top_p: topP, seed, max_tokens: limit } = values;
  const drawn = [
    `temperature ${temperature}`,
    topK > 0 && `top-k ${topK}`,
    topP < 1 && `top-p ${topP}`,
    `seed ${seed}`,
  ];
  return [...(temperature ? drawn : ["greedy"]), limit && `up to ${limit} tokens`]
    .filter(Boolean)
    .join(" · ");
}
