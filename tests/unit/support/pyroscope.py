"""A stand-in for Pyroscope on loopback, with its default limits.

    pyroscope.py [--login USER:PASSWORD] [--tenant ID] [--tls PEM] [--write-only] [--max-series N] [--flush SECONDS]
                 [--totals-only] [--gather N]

It prints its URL, and serves until its standard input ends. `go tool pprof` reads each profile, which is slow, unless
only totals are wanted. As Pyroscope does, it takes or refuses each profile of a request alone, answers with only the
first error, and adds up whatever it took, however often.

After a push, these files are up to date:

    series.txt      a line for each series: its labels, its second sample type, and its ticks
    stored.folded   the stacks of all series
    compacted.txt   series.txt with one profile of a series for each millisecond, which is all that Pyroscope must keep
    requests.txt    the status of each answer to a push
    most.txt        the most pushes that were waiting for a flush at once

While answers.txt has a line, that says what to do with the next push:

    -               serve it
    STATUS BODY     give that answer; or, with "close" or "hang", none
    take ANSWER     take its profiles, and then do as above

queries.txt does the same for queries, and the file "hanging" is made when a request starts to hang.
"""

import argparse
import base64
import collections
import datetime
import gzip
import http.server
import json
import re
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path

MIB = 1 << 20
BURST = 2 * MIB
RATE = 4 * MIB
IDENTIFIER = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
MEASURE, SAMPLE, STRING, START_NS = 1, 2, 6, 9
SAMPLE_VALUES, SAMPLE_LABEL = 2, 3
PUSH = "/push.v1.PusherService/Push"
QUERY = "/querier.v1.QuerierService/SelectMergeStacktraces"
MATCHER = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")')

Profile = collections.namedtuple("Profile", "series labels measure time_ns stacks")


class RefusalError(Exception):
    def __init__(self, status, code, message):
        super().__init__(message)
        self.answer = status, json.dumps({"code": code, "message": message})


def require(condition, message):
    if not condition:
        raise RefusalError(400, "invalid_argument", message)


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields_of(data):
    """A protobuf message's values, by field number."""
    fields = collections.defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def check_labels(pairs):
    labels = {pair["name"]: pair["value"] for pair in pairs}
    require(len(labels) == len(pairs) <= 30, "too many labels, or one twice")
    require(IDENTIFIER.fullmatch(labels.get("__name__", "")), "bad __name__")
    require(labels.get("service_name"), "no service_name")
    for name, value in labels.items():
        require(IDENTIFIER.fullmatch(name) and len(name) <= 1024, f"bad label name {name}")
        require(len(value.encode()) <= 2048, f"the value of {name} is too long")
    return labels


def check_time(seconds):
    times = seconds, time.time() - 3600, time.time() + 600
    own, start, end = (f"{datetime.datetime.fromtimestamp(at, datetime.timezone.utc):%F %T} +0000 UTC" for at in times)
    require(
        times[1] < seconds < times[2],
        f"profile is outside of ingestion window (profile timestamp: {own}, "
        f"the ingestion window starts at {start} and ends at {end})",
    )


def check_profile(data):
    """Returns its second sample type, and its time in nanoseconds."""
    fields = fields_of(data)
    require(len(data) <= 4 * MIB, "the profile is too large")
    require(len(fields[SAMPLE]) <= 16000, "too many samples")
    require(not any(fields_of(sample)[SAMPLE_LABEL] for sample in fields[SAMPLE]), "sample labels multiply series")
    try:
        strings = [text[-65535:].decode() for text in fields[STRING]]
    except UnicodeDecodeError:
        require(False, "a string is not UTF-8")
    measure = "/".join(strings[index] for (index,) in fields_of(fields[MEASURE][1]).values())
    require("-" not in measure, "a sample type has a hyphen")
    check_time(fields[START_NS][0] / 1e9)
    return measure, fields[START_NS][0]


def read_stacks(packed):
    Path("profile.pb.gz").write_bytes(packed)
    command = ["go", "tool", "pprof", "-traces", "-sample_index=samples", "-symbolize=none", "profile.pb.gz"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    require(result.returncode == 0, result.stderr)
    stacks = collections.Counter()
    for trace in re.split(r"^-+\+-+\n", result.stdout, flags=re.MULTILINE)[1:-1]:
        ticks, frames = trace.split(None, 1)
        stacks[";".join(line.strip() for line in reversed(frames.splitlines()))] += int(ticks)
    return stacks


def read_total(data):
    return {"all": sum(varint(fields_of(sample)[SAMPLE_VALUES][0], 0)[0] for sample in fields_of(data)[SAMPLE])}


class Store:
    def __init__(self, options):
        self.profiles = []
        self.options = options
        self.allowance = BURST
        self.allowance_time = time.monotonic()

    def spend(self, size):
        now = time.monotonic()
        self.allowance = min(BURST, self.allowance + RATE * (now - self.allowance_time))
        self.allowance_time = now
        if size > self.allowance:
            raise RefusalError(429, "resource_exhausted", "over the rate limit")
        self.allowance -= size

    def take(self, pairs, packed):
        data = gzip.decompress(packed)
        self.spend(len(data) + sum(len(pair["name"] + pair["value"]) for pair in pairs))
        measure, time_ns = check_profile(data)
        labels = check_labels(pairs)
        series = " ".join([*(f"{name}={value}" for name, value in labels.items()), measure])
        if len({series, *(profile.series for profile in self.profiles)}) > self.options.max_series:
            raise RefusalError(429, "resource_exhausted", "Maximum active series limit exceeded")
        stacks = read_total(data) if self.options.totals_only else read_stacks(packed)
        self.profiles.append(Profile(series, labels, measure, time_ns, stacks))

    def push(self, request):
        found = [(series["labels"], sample) for series in request["series"] for sample in series["samples"]]
        refusals = []
        require(found, "no profiles")
        for pairs, sample in found:
            try:
                self.take(pairs, base64.b64decode(sample["rawProfile"], validate=True))
            except RefusalError as refusal:
                refusals.append(refusal)
        if refusals:
            raise refusals[0]
        return {}

    def query(self, request):
        """Both ends of the range count, and a total of 0 is left out."""
        selector = request["labelSelector"]
        require(re.fullmatch(r"\{,*\}", MATCHER.sub("", selector)), "bad selector")
        wanted = {name: json.loads(value) for name, value in MATCHER.findall(selector)}
        total = sum(
            sum(profile.stacks.values())
            for profile in self.profiles
            if wanted.items() <= profile.labels.items()
            and request["profileTypeID"]
            == f"{profile.labels['__name__']}:samples:count:{profile.measure.replace('/', ':')}"
            and int(request["start"]) * 1000000 <= profile.time_ns <= int(request["end"]) * 1000000
        )
        return {"flamegraph": {"names": ["total"], **({"total": str(total)} if total else {})}}

    def write(self):
        ticks, stacks, compacted = collections.Counter(), collections.Counter(), collections.Counter()
        for profile in self.profiles:
            ticks[profile.series] += sum(profile.stacks.values())
            stacks.update(profile.stacks)
        for profile in {(each.series, each.time_ns // 1000000): each for each in self.profiles}.values():
            compacted[profile.series] += sum(profile.stacks.values())
        for name, counts in ("series.txt", ticks), ("stored.folded", stacks), ("compacted.txt", compacted):
            Path(name).write_text("".join(f"{key} {counts[key]}\n" for key in sorted(counts)), encoding="utf-8")


def next_plan(name):
    plans = Path(name)
    first, _, rest = plans.read_text().partition("\n") if plans.exists() else ("", "", "")
    plans.write_text(rest)
    return first or "-"


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64
    lock = threading.Lock()
    waiting = most_waiting = 0


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self, body):
        options, store = self.server.options, self.server.store
        login = options.login and "Basic " + base64.b64encode(options.login.encode()).decode()
        if self.path not in (PUSH, QUERY):
            return 404, "not found"
        if self.headers["Content-Type"] != "application/json":
            return 415, ""
        try:
            if (self.headers["Authorization"], self.headers["X-Scope-OrgID"]) != (login, options.tenant):
                raise RefusalError(401, "unauthenticated", "wrong login or tenant")
            if self.path == QUERY and options.write_only:
                raise RefusalError(403, "permission_denied", "this login may only write")
            return 200, json.dumps((store.push if self.path == PUSH else store.query)(json.loads(body)))
        except RefusalError as refusal:
            return refusal.answer

    def follow_plan(self, request):
        plan = next_plan("queries.txt" if self.path == QUERY else "answers.txt")
        status, _, body = plan.removeprefix("take ").partition(" ")
        if plan == "-":
            status, body = self.serve(request)
        elif plan.startswith("take "):
            self.serve(request)
        if self.path != QUERY:
            self.server.store.write()
            with Path("requests.txt").open("a") as log:
                log.write(f"{status} ")
        return status, body

    def wait_for_flush(self):
        server = self.server
        with server.lock:
            server.waiting += 1
            server.most_waiting = max(server.most_waiting, server.waiting)
            Path("most.txt").write_text(str(server.most_waiting))
        time.sleep(server.options.flush)
        give_up = time.monotonic() + 20
        while server.store.profiles and server.most_waiting < server.options.gather and time.monotonic() < give_up:
            time.sleep(0.01)

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        self.wait_for_flush()
        with self.server.lock:
            status, body = self.follow_plan(request)
            self.server.waiting -= 1
        if status == "hang":
            Path("hanging").touch()
            threading.Event().wait()
        if status == "close":
            self.close_connection = True
            return
        self.send_response_only(int(status))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


def main():
    parser = argparse.ArgumentParser()
    for option in "--login", "--tenant", "--tls":
        parser.add_argument(option)
    for option in "--write-only", "--totals-only":
        parser.add_argument(option, action="store_true")
    parser.add_argument("--max-series", type=int, default=5000)
    parser.add_argument("--gather", type=int, default=0, help="after the first push, wait for this many at once")
    parser.add_argument("--flush", type=float, default=0)
    server = Server(("127.0.0.1", 0), Handler)
    server.options = parser.parse_args()
    server.store = Store(server.options)
    server.store.write()
    Path("requests.txt").write_text("")
    if server.options.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(server.options.tls)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"{'https' if server.options.tls else 'http'}://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
