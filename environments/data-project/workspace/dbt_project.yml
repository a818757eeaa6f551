name: bike_share
version: "1.0.0"
profile: bike_share
model-paths: [models]
seed-paths: [seeds]
