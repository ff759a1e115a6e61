import { call } from "./api.js";
import { InputError, action, checkbox, clearError, h, labelled, notice } from "./dom.js";
import * as session from "./session.js";
import { sentence } from "./wording.js";

export function signInView({ show, done }) {
  // With no name, the key could not end up in an address even if the form were ever sent.
  const input = h("input", {
    type: "password",
    autocomplete: "off",
    required: true,
    "data-place": "key",
  });
  const stay = h("input", { type: "checkbox" });
  const farewell = session.farewell();
  const messages = h("div", farewell && notice("bad", farewell));

  async function signIn() {
    const key = input.value.trim();
    if (!/^[ -~]+$/.test(key)) throw new InputError("The key is unknown.", "key");
    await call("v1/me", { key }).catch((error) => {
      throw error.status === 401 ? new InputError(sentence(error.message), "key") : error;
    });
    session.signIn(key, stay.checked);
    await done();
  }

  const hint = "The first start of the server logs where it keeps the administrator’s key.";
  show(
    "Sign in",
    h(
      "form.card.sign-in",
      { onsubmit: action(messages, signIn), oninput: () => clearError(messages) },
      h("h1", "Sign in"),
      h("p.muted", "Recover the true spectrum, and its dose, from what your detector measured."),
      labelled("API key", input, hint),
      checkbox("Stay signed in on this device", stay),
      messages,
      h("button.primary", "Sign in"),
    ),
  );
  input.focus();
}
