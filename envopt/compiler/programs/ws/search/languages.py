"""Which language a text is in, going by its commonest words."""

from __future__ import annotations

from typing import Iterable

from ..words import ENGLISH, spellings

FUNCTION_WORDS = {
    ENGLISH: "the of and to in is are for that with on by as was be this from which what how not it at or a",
    "arabic": "في من على إلى أن عن مع هذا هذه التي الذي ما هل كم لا كان هو هي",
    "catalan": "el la els les de del dels i que en amb per és són una un al aquest aquesta quin quina quants",
    "czech": "a se na je že v ve s z do pro jsou byl být který která které jak kolik nebo při podle také",
    "danish": "og i at det en den til er som på de med af for ikke der har et fra hvad hvor hvilke blev",
    "dutch": "de het een van en in is dat op te voor met zijn niet aan wordt worden wat hoe hoeveel welke",
    "finnish": "ja on ei se että oli ovat tai kun myös joka jotka sekä mukaan mikä mitä kuinka tämä jos",
    "french": "le la les de des du un une et est sont en que qui dans pour par sur au aux avec ce pas "
    "l d quel quelle combien",
    "german": "der die das den dem des ein eine einer und ist sind in von zu mit für auf nicht im wird "
    "werden bei wie was welche wer viele",
    "greek": "και το η ο του της των να με σε για από την τον τα οι είναι στο στη που τι δεν",
    "hungarian": "a az és hogy nem egy is van meg vagy volt csak már kell szerint mint mennyi melyik hány",
    "indonesian": "yang dan di ke dari untuk dengan ini itu pada adalah tidak dalam akan oleh apa berapa",
    "italian": "il lo la le gli di del della dei e è che in un una per con non sono da al quale quanti",
    "norwegian": "og i å det en den til er som på de med av for ikke har et fra hva hvor hvilke ble",
    "polish": "i w z na się nie do że jest są o od po dla oraz przez jak który która ile jaki czy",
    "portuguese": "o a os as de do da dos das e é que em no na um uma para com não por são qual quantos",
    "romanian": "și în de la cu pe din un o este sunt care pentru nu să se al ale ce cât sau",
    "russian": "и в на не с что по к из за для от это как о при или был были какой какая сколько",
    "spanish": "el la los las de del y que en un una es son por con para se no al su cuál cuántos",
    "swedish": "och i att det en den till är som på de med av för inte har ett från vad hur vilka",
    "turkish": "ve bir bu ile için da de olarak olan en çok daha ne kaç hangi mi göre veya değil her",
}
"""By Snowball's name for the language."""
SAMPLE_CHARACTERS = 20_000


def function_words(language: str) -> set[str]:
    return set(spellings(FUNCTION_WORDS[language]))


def likeliest(words: list[str], languages: Iterable[str]) -> str:
    """The first wins a tie."""
    return max(languages, key=lambda language: sum(map(function_words(language).__contains__, words)))


def language_of(text: str) -> str:
    """Or "" if it is not made of sentences. Single letters are no proof: tables are full of them."""
    words = spellings(text[:SAMPLE_CHARACTERS])
    language = likeliest([word for word in words if len(word) > 1], FUNCTION_WORDS)
    known = function_words(language)
    found = [word for word in words if word in known]
    is_prose = len({word for word in found if len(word) > 1}) >= 4 and len(found) >= 0.1 * len(words)
    return language if is_prose else ""
