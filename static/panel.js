// What every page does, beside its forms: times, copying, filters and moving in a transcript.

import "./attaching.js";
import "./forms.js";
import { refresh } from "./live.js";
import { toast } from "./toasts.js";

const UNITS = [[86400, "d"], [3600, "h"], [60, "min"]];
const on = (name, listener) => document.addEventListener(name, listener);

const banner = document.getElementById("vitals");
new ResizeObserver(() => {
  document.documentElement.style.setProperty("--banner", `${banner.offsetHeight}px`);
}).observe(banner);

function showTimes() {
  for (const element of document.querySelectorAll("time[datetime]")) {
    const at = new Date(element.dateTime);
    const age = (Date.now() - at) / 1000;
    const [size, unit] = UNITS.find(([size]) => Math.abs(age) >= size) ?? [];
    const span = `${Math.floor(Math.abs(age) / size)} ${unit}`;
    element.textContent = !size ? "just now" : age > 0 ? `${span} ago` : `in ${span}`;
    element.title = at.toLocaleString();
  }
  for (const title of document.querySelectorAll("title[data-since]")) {
    const format = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
    const { since, until, value } = title.dataset;
    title.textContent = `${format.formatRange(since * 1000, until * 1000)}: ${value}`;
  }
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  if (!navigator.clipboard) return toast("Selected. Copy it with your keyboard or menu.");
  await navigator.clipboard.writeText(text.textContent);
  toast("Copied.");
}

function showLatest() {
  const url = new URL(location);
  for (const name of ["turn", "first", "upto"]) url.searchParams.delete(name);
  history.replaceState(null, "", url);
  const list = document.getElementById("transcript");
  delete list.dataset.upto;
  list.scrollTop = list.scrollHeight;
}

/** A day in the operator's own time zone stands for a hidden time: its start, or its end. */
function showDay(day) {
  const seconds = day.form.elements[day.dataset.sets].value - (day.dataset.sets === "until");
  if (seconds > 0) day.value = new Date(seconds * 1000).toLocaleDateString("sv");
}

function takeDay(day) {
  const start = new Date(`${day.value}T00:00`);
  if (day.dataset.sets === "until") start.setDate(start.getDate() + 1);
  day.form.elements[day.dataset.sets].value = day.value ? start / 1000 : "";
}

document.addEventListener("error", ({ target }) => target.classList.add("broken"), true);
on("hermit:refreshed", showTimes);
on("hermit:done", ({ detail, target }) => {
  if (detail.message) toast(detail.message, false, target);
  if (detail.latest) showLatest();
  refresh();
});
on("click", ({ target }) => {
  const button = target.closest("[data-copy]");
  if (button) copy(button);
  document.getElementById(target.closest("[data-opens]")?.dataset.opens)?.showModal();
});
on("click", (event) => {
  // Choosing a message changes the address and the live regions, and keeps every scroll position.
  const link = event.target.closest("a[data-in-place]");
  const bubble = event.target.closest("a, audio") ? null : event.target.closest(".bubble");
  const chosen = link ?? bubble?.closest(".exchange")?.querySelector("a[data-in-place]");
  if (!chosen || event.ctrlKey || event.metaKey || !getSelection().isCollapsed) return;
  event.preventDefault();
  history.replaceState(null, "", chosen.href);
  refresh();
  if (link?.matches(".outcome")) document.getElementById("trace").scrollIntoView({ block: "nearest" });
});
on("focusin", ({ target }) => {
  if (/^•+$/.test(target.value)) target.select();
});
on("change", ({ target }) => {
  if (target.matches("form[data-filter] select")) target.form.requestSubmit();
  if (target.matches("[data-sets]")) takeDay(target);
});
on("keydown", (event) => {
  const sends = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  if (sends && event.target.matches(".composer textarea")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

document.querySelectorAll("[data-sets]").forEach(showDay);
for (const list of document.querySelectorAll("[data-pinned]")) list.scrollTop = list.scrollHeight;
for (const item of document.querySelectorAll("[data-sought]")) {
  item.scrollIntoView({ block: "nearest" });
}
showTimes();
setInterval(showTimes, 20000);
