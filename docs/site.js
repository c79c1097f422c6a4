// Plain Markdown needs "\|" for a bar in a table, and the site's renderer keeps that backslash in code.
for (const code of document.querySelectorAll("td code")) {
  code.textContent = code.textContent.replaceAll("\\|", "|");
}
