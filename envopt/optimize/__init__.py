"""The pipeline that edits a layer in steps and proves its saving."""
