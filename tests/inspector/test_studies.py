"""The requests of the view "Many inputs", on a scripted model."""

import base64
import json

import pytest

import playground as pg
from playground.core.limits import limits
from playground.inspector.controller import Controller
from playground.inspector.model_registry import NoModels
from tests.analysis.studies.scripted import replies, scripted
from tests.servers import Stocked

PRICES = [f"{whole}.{cents}" for whole in range(1, 5) for cents in (25, 75)]
FILE = "".join(json.dumps({"text": f"${p}", "price": float(p)}) + "\n" for p in PRICES)
SCHEMA = {"type": "object", "properties": {"price": {"type": "integer"}}, "required": ["price"]}


def copying(prompt, text):
    """It copies the price, and closes the object wherever the mask takes the point away."""
    reply = f'{{"price": {prompt.partition("$")[2].strip()}}}'
    if text.endswith("}"):
        return {"": 1}
    return replies(lambda _: {reply: 1})(prompt, text) | {"}": 1e-3}


class Tab:
    def __init__(self, controller, model_name="any"):
        self.controller = controller
        constraint = {"kind": "json_schema", "source": json.dumps(SCHEMA)}
        constraint |= {"whitespace": "flexible", "any_order": False}
        self.setup = {"model": model_name, "prompt": "price: {text}\n", "constraint": constraint}

    def reply(self, name, **args):
        request = {"action": "query", "name": name, "args": args, "setup": self.setup}
        return json.loads(self.controller.answer(json.dumps(request)))

    def query(self, name, **args):
        reply = self.reply(name, **args)
        assert reply["problem"] is None
        return reply["answer"]

    def open(self):
        read = self.query("read_inputs", text=base64.b64encode(FILE.encode()).decode())
        self.inputs = {"file": read["id"], "expected": ["price"]}
        return self

    def finish(self, name, slot="study", **args):
        answer = self.query(name, inputs=self.inputs, **args)
        while answer and "share" in answer:
            answer = self.query("continue_job", slot=slot)
        return answer

    def view(self, name="Rows", selected=None):
        tab = {"name": name, "filter": "all", "offset": 0}
        return self.query("study", inputs=self.inputs, selected=selected, tab=tab)


@pytest.fixture
def model(small):
    return scripted(small, copying)


@pytest.fixture
def tab(model):
    return Tab(Controller.for_page(Stocked(model)), model.name).open()


def test_a_diagnosis_sorts_the_wrong_fields_and_adds_up_the_causes(tab):
    tab.finish("run_study", task="run")
    (field,) = tab.view("Fields")["tab"]["fields"]
    assert (field["summary"]["wrong_unknown"], field["summary"]["wrong_by_mask"]) == (8, 0)
    tab.finish("run_variant", id=tab.view()["selected"], diagnose=True)
    (field,) = tab.view("Fields")["tab"]["fields"]
    assert (field["summary"]["wrong_unknown"], field["summary"]["wrong_by_mask"]) == (0, 8)
    shown = tab.view()["tab"]
    assert shown["causes"][0]["text"].endswith("at `$.price` changed 8 of 8 answers.")
    assert shown["rows"]["lines"][0]["answers"][0]["remark"] == "$.price: the mask’s doing"


def test_a_schema_is_loosened_only_if_it_may_and_the_editor_gets_that_setup(tab):
    tab.finish("run_study", task="tune")
    assert tab.view()["verdict"]["better"] is None
    tab.finish("run_study", task="tune", loosen=True)
    view = tab.view()
    (best,) = (line for line in view["setups"] if line["id"] == view["verdict"]["better"])
    other = Tab(Controller.for_page(tab.controller.runs._registry)).open()
    other.setup = best["editor"]["setup"]
    other.finish("run_study", task="run", scoring=best["editor"]["scoring"])
    assert other.view()["setups"][0]["share"] == best["share"] == 1


def test_cancelled_tuning_goes_on_and_runs_no_row_twice(tab, model, monkeypatch):
    tab.finish("run_study", task="tune")
    whole, model.runner.rows = model.runner.rows, 0
    monkeypatch.setattr("playground.inspector.handlers.jobs._SLICE_SECONDS", 0)
    again = Tab(Controller.for_page(Stocked(model)), model.name).open()
    slices = 0
    while again.query("run_study", inputs=again.inputs, task="tune"):
        if not again.query("continue_job", slot="study"):
            break
        again.query("cancel_job", slot="study")
        slices += 1
        assert slices < 1_000
    assert slices > 10
    assert model.runner.rows == whole
    assert again.view() == tab.view()


def test_a_row_opens_with_the_prompt_s_columns_still_in_it(tab):
    tab.finish("run_study", task="run")
    setup = tab.finish("open_row", slot="row", id=tab.view()["selected"], row=3)["setup"]
    assert setup["prompt"] == "price: {text}\n"
    tab.controller.answer(json.dumps({"action": "step", "setup": setup}))
    assert tab.controller.runs.tree.session.prompt.text == "price: $2.75\n"


@pytest.mark.parametrize("name", ["study_rows", "upload_bytes"])
def test_a_visitor_s_file_is_held_to_the_limits(model, monkeypatch, name):
    monkeypatch.setattr(limits, name, 7)
    text = base64.b64encode(FILE.encode()).decode()
    reply = Tab(Controller.for_page(Stocked(model))).reply("read_inputs", text=text)
    assert f"`{name}` is 7" in reply["problem"]["message"]


@pytest.mark.parametrize(
    ("head", "row"),
    [("text\n", "a\n"), ("", '{"text": "a"}\n'), ("| text |\n|---|\n", "| a |\n")],
)
def test_a_file_far_over_the_limit_of_rows_is_not_read_to_its_end(model, head, row):
    text = base64.b64encode((head + row * 5_000 + '"a quote that never closes').encode()).decode()
    reply = Tab(Controller.for_page(Stocked(model))).reply("read_inputs", text=text)
    assert reply["problem"]["message"].startswith("The file has over 1,000 rows: the limit")


def test_a_notebook_runs_a_study_with_no_limit_of_rows(model, monkeypatch):
    monkeypatch.setattr(limits, "study_rows", 7)
    session = pg.Session(model, pg.JsonSchema(SCHEMA), prompt="$1")
    tab = Tab(Controller.for_session(session), model.name).open()
    tab.finish("run_study", task="run")
    assert tab.view()["verdict"]["title"] == "Yours gets 0 of 8 right."


def test_with_no_model_a_file_is_read_and_a_run_says_what_it_needs():
    tab = Tab(Controller.for_page(NoModels())).open()
    reply = tab.reply("run_study", inputs=tab.inputs, task="run")
    assert "needs a model" in reply["problem"]["message"]


@pytest.mark.parametrize("is_chat", [False, True])
def test_a_widget_shows_a_study_s_results_and_judges_variants_by_its_function(model, is_chat):
    rows = [{"text": f"${price}", "Price": price} for price in PRICES]
    prompt = (
        {"messages": [{"role": "user", "content": "{text}"}]} if is_chat else {"prompt": "{text}"}
    )
    study = pg.Study(
        model, pg.Choice(["a"]), rows, expected="price", compare=lambda _, p: p < "4", **prompt
    ).run()
    tab = Tab(pg.Playground(study)._channel.controller)
    given = tab.query("given_study")
    tab.inputs = {"file": given["read"]["id"], "expected": given["read"]["expected"]}
    tab.setup = given["editor"]["setup"] | {"engine": "csd"}
    assert (tab.setup["prompt"], tab.setup["chat"]) == ("{text}", is_chat)
    tab.finish("run_study", task="variant")
    assert [line["counts"] for line in tab.view()["setups"]] == ["6 of 8", "6 of 8"]
