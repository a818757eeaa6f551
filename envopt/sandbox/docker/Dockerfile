# The image for the Docker backend when none is named: the default tools and the agent CLIs.
# envopt builds it on first use, and mounts its own package at /opt/envopt/envopt.
FROM node:22-bookworm-slim

RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      ca-certificates curl file git jq less poppler-utils procps python3 python3-venv ripgrep sqlite3 unzip \
 && rm -rf /var/lib/apt/lists/*

RUN npm install --global \
      @anthropic-ai/claude-code@2.1.358 \
      @google/gemini-cli@0.72.0 \
      @openai/codex@0.177.3 \
      opencode-ai@1.19.5 \
 && npm cache clean --force

RUN python3 -m venv /opt/mini \
 && /opt/mini/bin/pip install --no-cache-dir mini-swe-agent==2.4.6 \
 && ln -s /opt/mini/bin/mini /usr/local/bin/mini

# envopt's own libraries, which layers' build commands need.
ARG REQUIREMENTS="pandas openpyxl"
RUN python3 -m venv /opt/python \
 && /opt/python/bin/pip install --no-cache-dir $REQUIREMENTS \
 && echo /opt/envopt >/opt/python/lib/python3.11/site-packages/envopt.pth

ENV ENVOPT_PYTHON=/opt/python/bin/python \
    PATH=/opt/python/bin:/usr/local/bin:/usr/bin:/bin
