"use strict";
const bar = document.querySelector("nav");
const sections = [...document.querySelectorAll("section")];
const links = [...document.querySelectorAll("a[data-sections]")];

// Shows the changes that the address and the filter choose.
function refresh() {
  const chosen = links.find((link) => link.hash === location.hash);
  const wanted = chosen && new Set(chosen.dataset.sections.split(" ").map(Number));
  const filter = bar.querySelector("input").value.trim().toLowerCase();
  const holds = (element) => !filter || element.textContent.toLowerCase().includes(filter);
  let shown = 0;
  let all = 0;
  sections.forEach((section, index) => {
    const objects = [...section.querySelectorAll(".object")];
    const isInHeading = [...section.querySelectorAll("h2, .clusters")].some(holds);
    for (const object of objects) {
      object.hidden = (wanted && !wanted.has(index)) || !(isInHeading || holds(object));
      shown += !object.hidden;
    }
    all += objects.length;
    section.hidden = objects.every((object) => object.hidden);
  });
  links.forEach((link) => link.setAttribute("aria-current", link === chosen));
  const count = `${shown < all ? `${shown} of ` : ""}${all} distinct change${all === 1 ? "" : "s"}`;
  document.getElementById("shown").textContent = chosen ? `${count}: ${chosen.dataset.label}` : count;
  document.getElementById("all").hidden = !chosen;
}

if (bar) {
  bar.hidden = false;
  bar.addEventListener("input", refresh);
  addEventListener("hashchange", () => {
    refresh();
    document.querySelector("section:not([hidden]) h2")?.scrollIntoView({ block: "nearest" });
  });
  refresh();
}
