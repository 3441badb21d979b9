import jobs
from flask import Blueprint, Flask, request, stream_with_context

app, api = Flask(__name__), Blueprint("api", __name__)


@app.route("/")
@app.route("/books/<int:pk>", methods=["GET", "POST"])
@app.route("/early")
@api.route("/orders/<order>")
def shared(**_):
    return "before" if "before" in request.args else jobs.work(request.args["job"])


@app.route("/stream")
def stream():
    return stream_with_context(jobs.work(job) for job in [request.args["job"]])


@app.before_request
def before():
    if "before" in request.args:
        jobs.work(request.args["job"])


app.register_blueprint(api, url_prefix="/api")
