// Files go to the controller as bytes, since it knows more encodings than the browser assumes.

const LARGEST_FILE = 64e6;

const base64Of = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

/** Ask the query `name` about a file. Resolves to its answer, or to { problem }. */
export async function askAboutFile(askNow, name, file, args = {}) {
  const refusal = (message) => ({ problem: { message } });
  if (file.size > LARGEST_FILE) return refusal(`It is over ${LARGEST_FILE / 1e6} MB.`);
  const text = await base64Of(file).catch(() => null);
  if (text === null) return refusal("It cannot be read, or is a folder.");
  return askNow(name, { ...args, name: file.name, text });
}

/** Have a button ask for files with a hidden input. The same file can be picked again. */
export function pickFiles(button, input, take) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", async () => {
    if (input.files.length) await take(...input.files);
    input.value = "";
  });
}
