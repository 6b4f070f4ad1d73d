// Light or dark, as the host's document has it: Gradio, JupyterLab or VS Code.

const DARK = '.dark, [data-jp-theme-light="false"], .vscode-dark';

export function followTheme(root, { store, signal }) {
  const update = () => {
    const theme = document.body.matches(DARK) ? "dark" : "light";
    root.dataset.theme = theme;
    store.set({ theme });
  };
  const observer = new MutationObserver(update);
  observer.observe(document.body, { attributes: true });
  signal.addEventListener("abort", () => observer.disconnect());
  update();
}

/** A function from the name of a CSS variable to its colour, for what CSS cannot paint. */
export function palette(element) {
  const style = getComputedStyle(element);
  return (name) => style.getPropertyValue(`--dp-${name}`).trim();
}
