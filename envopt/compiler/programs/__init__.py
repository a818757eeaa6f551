"""The programs that run inside a workspace: `ws`, `do` and the prompt hook.

They are copied into layers, so they use only Python 3.8's standard library, each other, and Snowball's
stemmers, which are copied with them. The rest of the compiler builds the files that they read.
"""
