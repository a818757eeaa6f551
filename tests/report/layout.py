"""What a reader would find wrong with a page in a browser, at its present width."""

_FAULTS = """() => {
  const faults = [], outside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1;
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  for (const figure of document.querySelectorAll("figure")) {
    const shown = [...figure.querySelectorAll("svg")].filter((svg) => svg.checkVisibility());
    if (shown.length !== 1) faults.push(`${shown.length} drawings of one chart`);
    for (const svg of shown) {
      const box = svg.getBoundingClientRect();
      if (outside(box, figure.getBoundingClientRect())) faults.push("a chart is cut off");
      if (box.width < svg.viewBox.baseVal.width) faults.push("a chart's type is shrunk");
    }
  }
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    if (!texts.currentNode.parentElement.closest("td, th, h1, dd")) continue;
    for (const word of texts.currentNode.data.matchAll(/\\b[A-Za-z]{2,20}\\b/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (range.getClientRects().length > 1) faults.push(`"${word[0]}" is broken apart`);
    }
  }
  return faults;
}"""


def faults_of_layout(page):
    return page.evaluate(_FAULTS)
