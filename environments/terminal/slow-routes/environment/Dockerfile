FROM python:3.12-slim
WORKDIR /app
COPY make_logs.py .
RUN python3 make_logs.py && rm make_logs.py
