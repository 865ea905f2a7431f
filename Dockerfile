FROM python:3.13-slim AS build

RUN python -m venv /opt/passepartout
ENV PATH=/opt/passepartout/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY requirements/base.txt requirements/
RUN pip install --requirement requirements/base.txt
COPY . .
# dev.txt is where the versions of the extras are locked.
RUN pip install --constraint requirements/dev.txt '.[postgres]'
# Only here, where there is no Node.js to hide.
RUN ln -s passepartout /opt/passepartout/bin/node

FROM python:3.13-slim

RUN useradd --uid 10001 --create-home passepartout && install -d -m 700 -o passepartout /data
COPY --from=build /opt/passepartout /opt/passepartout
ENV PATH=/opt/passepartout/bin:$PATH PASSEPARTOUT_HOME=/data/home PASSEPARTOUT_RELAY_DATA=/data/relay
USER 10001
WORKDIR /data
CMD ["node", "--help"]
