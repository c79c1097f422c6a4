"""The works that the report can cite, as a list of references and as BibTeX."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from emgdecomp.settings import read_toml


@dataclass(frozen=True)
class Reference:
    authors: list[str]
    """Each as "Surname, I. J."."""
    year: int
    title: str
    journal: str = ""
    volume: str = ""
    number: str = ""
    pages: str = ""
    book: str = ""
    editors: str = ""
    publisher: str = ""
    """Of a book, or the archive that holds a preprint."""
    doi: str = ""
    url: str = ""

    @property
    def citation(self) -> str:
        """How the text names it."""
        names = [author.partition(",")[0] for author in self.authors]
        return f"{' & '.join(names) if len(names) < 3 else names[0] + ' et al.'}, {self.year}"

    def apa(self) -> str:
        *others, last = self.authors
        names = ", ".join([*others, "& " * bool(others) + last])
        source = f"{self.title} [Preprint]. {self.publisher}"
        if self.journal:
            issue = self.volume + f"({self.number})" * bool(self.number)
            source = f"{self.title}. {', '.join(filter(None, [self.journal, issue, self.pages]))}"
        elif self.book:
            *editors, final = (" ".join(x.split(", ")[::-1]) for x in self.editors.split(" and "))
            edited = f"{', '.join(editors)}, & {final} (Eds.)"
            source = f"{self.title}. In {edited}, {self.book} (pp. {self.pages}). {self.publisher}"
        link = f"https://doi.org/{self.doi}" if self.doi else self.url
        return f"{names} ({self.year}). {source}. {link}".strip()

    def bibtex(self) -> str:
        entry = "article" if self.journal else "incollection" if self.book else "misc"
        fields = {
            "author": " and ".join(self.authors),
            "year": str(self.year),
            "title": f"{{{self.title}}}",  # Or a style would lower the case of V1 and MCMC.
            "journal": self.journal,
            "volume": self.volume,
            "number": self.number,
            "pages": self.pages.replace("–", "--"),
            "booktitle": self.book,
            "editor": self.editors,
            "publisher" if self.book else "howpublished": self.publisher,
            "doi": self.doi,
            "url": self.url,
        }
        key = re.sub("[^a-z]", "", _without_accents(self.authors[0].partition(",")[0]).lower())
        lines = [f"  {name} = {{{_escaped(text)}}},\n" for name, text in fields.items() if text]
        return f"@{entry}{{{key}{self.year},\n{''.join(lines)}}}\n"


def cited_in(text: str) -> list[Reference]:
    """In the order of a list of references."""
    known = read_toml(Path(__file__).with_name("references.toml"))["reference"]
    text = text.replace(" and ", " & ")
    cited = [each for each in (Reference(**keys) for keys in known) if each.citation in text]
    return sorted(cited, key=lambda each: (_without_accents(each.authors[0]).lower(), each.year))


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFD", text).encode("ascii", "ignore").decode()


def _escaped(text: str) -> str:
    """BibTeX itself reads only ASCII."""
    accents = {"\u0300": "`", "\u0301": "'", "\u0308": '"'}
    return re.sub(
        f"(.)([{''.join(accents)}])",
        lambda found: f"{{\\{accents[found[2]]}{found[1]}}}",
        unicodedata.normalize("NFD", text).replace("&", r"\&"),
    )
