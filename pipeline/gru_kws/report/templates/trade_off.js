// Shows the table's row for the chosen sensitivity above each chart.
const section = document.getElementById("trade-off");
const find = (selector) => [...section.querySelectorAll(selector)];
const [slider] = find("#sensitivity");

function choose() {
  find("[data-at]").forEach((each) => each.classList.toggle("chosen", each.dataset.at === slider.value));
  const [cells, broken, doubtful] = [find("tr.chosen td"), [], []];
  find("figure").forEach((figure, index) => {
    const { value, verdict, over } = cells[index].dataset;
    figure.querySelector("output").value = value;
    const className = `verdict ${["pass", "fail"].includes(verdict) ? verdict : ""}`;
    Object.assign(figure.querySelector(".verdict"), { textContent: verdict, className });
    const title = figure.querySelector("h3").textContent.toLowerCase();
    if (over !== undefined) (verdict === "fail" ? broken : doubtful).push(title);
  });
  const sentences = [
    broken.length && `Breaks the budget for ${broken.join("; ")}.`,
    doubtful.length && `Beyond the budget, on too little data to be sure: ${doubtful.join("; ")}.`,
  ].filter(Boolean);
  find("#setting")[0].textContent = slider.value;
  Object.assign(find("#broken")[0], {
    textContent: sentences.join(" ") || "No measured rate is beyond its budget.",
    className: broken.length ? "fail" : "",
  });
}

for (const dot of find(".dot")) {
  dot.onclick = () => {
    slider.value = dot.dataset.at;
    slider.focus({ preventScroll: true });
    choose();
  };
}
slider.oninput = choose;
choose();
