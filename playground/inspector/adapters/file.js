// The host of an exported file, which answers the renderer from what the file holds.

/** @type {py.FileData} */
const fileData = JSON.parse(document.getElementById("dp-data")?.textContent ?? "");

/** @param {py.Envelope} request @returns {Partial<py.Reply>} */
function replyFromFile({ action, name, args = {} }) {
  if (action === "open") return fileData.opened;
  const stored = fileData.queries.find(
    (query) =>
      query.name === name &&
      Object.entries(query.args).every(([key, value]) => args[key] === value),
  );
  return stored ? { answer: stored.answer } : { problem: fileData.refusal };
}

/** @param {string} base64 */
function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}

const dark = matchMedia("(prefers-color-scheme: dark)");
const followSystemTheme = () => document.body.classList.toggle("dark", dark.matches);
dark.addEventListener("change", followSystemTheme);
followSystemTheme();

install(document.getElementsByTagName("main")[0], fileData.renderer, () => ({
  kind: "file",
  send: async (request) => JSON.stringify(replyFromFile(JSON.parse(request))),
  plotlyAddress: async () => addressOf(await inflate(fileData.plotly)),
  keysFrom: document,
}));
