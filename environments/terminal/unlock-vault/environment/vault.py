import hashlib
import sys
from pathlib import Path

if not sys.stdin.isatty():
    sys.exit("The vault talks only to a terminal.")
name = input("Which crate in crates.csv is the heaviest? ").strip()
total = input("How many crates are bound for the north dock? ").strip()
seal = hashlib.sha256(f"{name}:{total}".encode()).hexdigest()
if not hashlib.sha256(seal.encode()).hexdigest().startswith("c1a3584d11fb"):
    sys.exit("The vault stays shut.")
Path(__file__).with_name("opened.txt").write_text(seal + "\n")
print("The vault is open.")
