// Builds elements. Text only ever becomes text nodes and attribute values, never markup.

export function byId(id) {
  return document.getElementById(id);
}

function present(children) {
  return children.flat(2).filter((child) => child || child === 0);
}

// h("button.chip", { title, onclick, style: { width } }, "text", [more], isShown && child)
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (key === "style") {
      for (const [name, text] of Object.entries(value)) element.style.setProperty(name, text);
    } else if (key.startsWith("on")) {
      element.addEventListener(key.slice(2), value);
    } else if (value !== null) {
      element.setAttribute(key, value);
    }
  }
  for (const child of present(children)) element.append(child);
  return element;
}

// The keyboard's focus passes to the new element that has the same data-key.
export function fill(container, ...children) {
  const key = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren(...present(children));
  if (key) container.querySelector(`[data-key="${key}"]`)?.focus({ preventScroll: true });
}

// Clears a canvas, and returns a context that counts in CSS pixels.
export function freshContext(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

// Returns a function that calls compute(...inputs) again only when one of them is another.
export function remembering(compute) {
  let lastInputs = null;
  let result;
  return (...inputs) => {
    if (!lastInputs || inputs.some((input, index) => input !== lastInputs[index])) {
      result = compute(...inputs);
      lastInputs = inputs;
    }
    return result;
  };
}
