# The image that "kube-syncer manifests --image" runs.
FROM node:24-slim AS build
WORKDIR /source
COPY . .
RUN npm ci --ignore-scripts && npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
COPY --from=build /source/package.json /opt/kube-syncer/
COPY --from=build /source/node_modules /opt/kube-syncer/node_modules
COPY --from=build /source/dist/cli /opt/kube-syncer/dist/cli
RUN chmod +x /opt/kube-syncer/dist/cli/main.js && ln -s /opt/kube-syncer/dist/cli/main.js /usr/local/bin/kube-syncer
# A list's pages would fill a larger young generation with garbage.
ENV NODE_OPTIONS=--max-semi-space-size=16
USER 1000:1000
ENTRYPOINT ["kube-syncer"]
