"""What the reports of all pipelines are made from: documents, their formats, charts and transcripts."""
