import subprocess
import sys

CASES = {"7 1 2 3 9 10": "1-3,7,9-10", "": "", "4 4 5 4": "4-5", "100 20 99 3": "3,20,99-100", "8": "8"}

for pages, expected in CASES.items():
    done = subprocess.run([sys.executable, "/app/ranges.py", *pages.split()], capture_output=True, text=True)
    assert done.stdout == expected + "\n", f"{pages!r} gave {done.stdout!r}"
