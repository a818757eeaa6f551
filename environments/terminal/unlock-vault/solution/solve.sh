#!/bin/bash
printf 'birch\n3\n' | python3 -c 'import pty; pty.spawn(["python3", "/app/vault.py"])'
