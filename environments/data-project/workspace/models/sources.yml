version: 2
sources:
  - name: app
    tables:
      - name: rides
      - name: riders
      - name: stations
      - name: repairs
