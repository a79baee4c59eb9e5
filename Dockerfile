# Debian, because Temporal's worker needs glibc.
FROM node:22.20.0-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22.20.0-bookworm-slim
# The worker checks a TLS server, such as Temporal Cloud, against the system's certificates.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY --from=build /app /app
RUN ln -s /app/dist/cli/main.js /usr/local/bin/stocktake
ENV NODE_ENV=production
USER node
# Mount a stocktake.yaml here.
WORKDIR /home/node
ENTRYPOINT ["stocktake"]
CMD ["worker"]
