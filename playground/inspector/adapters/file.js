// The host of an exported file, which answers the renderer from what the file holds.

const { renderer, opened, answers, refusal, plotly } = JSON.parse(
  document.getElementById("dp-data").textContent,
);

function reply({ action, name, args }) {
  if (action === "open") return opened;
  const index = name === "next_big_prune" ? args.after + 1 : name === "why" ? args.step : 0;
  const answer = answers[name]?.[index];
  return answer === undefined ? { problem: refusal } : { answer };
}

function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.onchange = () => document.body.classList.toggle("dark", dark.matches);
dark.onchange();

install(document.querySelector("main"), renderer, () => ({
  kind: "file",
  send: async (request) => JSON.stringify(reply(JSON.parse(request))),
  plotlyAddress: async () => addressOf(await inflate(plotly)),
  keysFrom: document,
}));
