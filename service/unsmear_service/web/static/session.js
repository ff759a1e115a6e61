// The key that this tab works with.

const KEY_NAME = "unsmear-key";
const FAREWELL_NAME = "unsmear-farewell";

const keptKey = () => sessionStorage.getItem(KEY_NAME) ?? localStorage.getItem(KEY_NAME);

/** Read once, so that no other tab can change whose project this one's calls go to. */
export let key = keptKey();

export function signIn(given, beyondThisTab) {
  key = given;
  (beyondThisTab ? localStorage : sessionStorage).setItem(KEY_NAME, key);
}

export function signOut(reason = "") {
  for (const storage of [sessionStorage, localStorage]) {
    if (storage.getItem(KEY_NAME) === key) storage.removeItem(KEY_NAME);
  }
  startAfresh(reason);
}

/** Why the tab was signed out. It is told only once. */
export function farewell() {
  const reason = sessionStorage.getItem(FAREWELL_NAME);
  sessionStorage.removeItem(FAREWELL_NAME);
  return reason;
}

/** Nothing of one project may be left in memory for the next. */
function startAfresh(reason) {
  sessionStorage.setItem(FAREWELL_NAME, reason);
  location.reload();
}

addEventListener("storage", () => {
  if (keptKey() !== key) startAfresh(keptKey() ? "" : "You have signed out in another tab.");
});
