"""Small repositories, and a scripted agent that works in them."""

import subprocess

from tests.model_server import MODEL, PRICE, Reply

PAID = {"target": f"shell:openai/{MODEL}", "price": [PRICE], "budget": 5}

GOOD = "    return amount * (100 - percent) // 100\n"
BAD = "    return amount * (100 + percent) // 100\n"
PRICES = (
    '"""Prices."""\n\n\ndef discounted(amount, percent):\n'
    f"{GOOD}\n\ndef doubled(amount):\n    return 2 * amount\n"
)
PATCH = (
    "--- a/shop/prices.py\n+++ b/shop/prices.py\n@@ -4,3 +4,3 @@\n"
    f" def discounted(amount, percent):\n-{GOOD}+{BAD} \n"
)
FIX = "sed -i 's/100 + percent/100 - percent/' shop/prices.py"
TEST = "from shop.prices import discounted\n\n\ndef test_discount():\n    assert discounted(200, 10) == 180\n"
SHOP = {
    "pyproject.toml": '[project]\nname = "shop"\n',
    "shop/__init__.py": "",
    "shop/prices.py": PRICES,
    "shop/basket.py": (
        "from shop import prices\n\n\ndef total(items):\n    return prices.discounted(sum(items), 0)\n"
    ),
    "shop/labels.py": "def label(name):\n    return name.title()\n",
    "tests/test_basket.py": (
        "from shop.basket import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
    ),
    "tests/test_words.py": (
        "from shop.labels import label\n\n\ndef test_label():\n    assert label('a') == 'A'\n"
    ),
}


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def commit(folder, message, files):
    """The new commit's hash."""
    write(folder, files)
    git = ["git", "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", message]):
        subprocess.run([*git, *arguments], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def running(command):
    """An agent that runs one command, and answers with its output."""
    return lambda talk: talk.outputs[-1] if talk.outputs else Reply(command=command)
