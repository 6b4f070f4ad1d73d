// Files go to the controller as bytes, since it knows more encodings than the browser assumes.

const LARGEST_FILE = 64e6;

/** @param {File} file @returns {Promise<string>} */
const base64Of = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split("base64,")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

/**
 * Have `send` make a query of the file's name and its bytes in base64, if it can be read.
 * @template T
 * @param {File} file @param {(name: string, text: string) => Promise<Result<T>>} send
 * @returns {Promise<Result<T>>}
 */
export async function upload(file, send) {
  /** @param {string} message */
  const refusal = (message) => ({ answer: null, problem: { message } });
  if (file.size > LARGEST_FILE) return refusal(`It is over ${LARGEST_FILE / 1e6} MB.`);
  const text = await base64Of(file).catch(() => null);
  return text === null ? refusal("It cannot be read, or is a folder.") : send(file.name, text);
}

/** @param {Query} query @param {File} file */
export const uploadedText = (query, file) =>
  upload(file, (name, text) => query("read_text", { name, text }));

/**
 * Have a button ask for files with a hidden input. The same file can be picked again.
 * @param {HTMLElement} button
 * @param {HTMLInputElement} input
 * @param {(...files: File[]) => Promise<unknown>} take
 */
export function pickFiles(button, input, take) {
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", async () => {
    if (input.files?.length) await take(...input.files);
    input.value = "";
  });
}
