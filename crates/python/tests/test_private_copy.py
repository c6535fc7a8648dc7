"""All the work is done on a private copy of the model, and a changed function is never taken for the fitted one."""

import copy
import io
import pickle
import random
import signal
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from networks import KINDS, Custom, close, mlp, snapshot, tokens, vectors
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune
from torch.utils.checkpoint import checkpoint

import subspan
import subspan.torch as st
from subspan.torch._model import identity as _identity

X, Y = torch.ones(40, 4).cumsum(0).mul(torch.arange(1, 5)).sin(), torch.ones(40, 3).cumsum(0).cos()


def fit(model, x=X, **more):
    return st.fit(model, (x, Y), "regression", **{"noise_sd": 0.5, "prior_sd": 1} | more)


def covariance(model, x=X, **more):
    return fit(model, x, **more).predict(x).covariance


def closure(model):
    first = model[0]
    first.forward = lambda x: functional.linear(x, first.weight, first.bias)


def bound_partial(model):
    model[0].forward = partial(lambda layer, x: nn.Linear.forward(layer, x), model[0])


def hook_that_holds_the_model(model):
    model[1].register_forward_hook(lambda _, __, output: output + 0 * model[0].bias)


def lock(model):
    model.lock, model.queue = threading.Lock(), (step for step in range(3))


def cache(model):
    model.seen = []
    model.register_forward_hook(lambda layer, _, output: layer.seen.append(output))


def masking(model):
    def mask(layer, _):
        layer.weight.data *= layer.weight.data != 0

    model[0].register_forward_pre_hook(mask)


def features(model):
    model.features = found = {}
    model[0].register_forward_hook(lambda _, __, output: found.update(first=output))
    model.register_forward_hook(lambda whole, _, output: output + 0 * whole.features["first"].sum(1, keepdim=True))


def weak_references(model):
    vars(model[1]).update(parent=weakref.ref(model), whole=weakref.proxy(model))
    model[1].register_forward_hook(lambda layer, _, output: output + 0 * layer.parent()[0].bias * layer.whole[0].bias)


def mapped(model):
    model[1].forward = lambda x: torch.vmap(torch.tanh)(x)


def accelerated(model):
    from accelerate.hooks import AlignDevicesHook, add_hook_to_module

    add_hook_to_module(model[0], AlignDevicesHook("cpu"))


def compiled_layer(model):
    model[0] = torch.compile(model[0], backend="eager")


@pytest.mark.parametrize(
    "habit",
    [
        closure,
        bound_partial,
        hook_that_holds_the_model,
        lock,
        cache,
        masking,
        features,
        weak_references,
        mapped,
        accelerated,
        compiled_layer,
    ],
)
def test_however_a_model_holds_its_layers_it_gets_the_plain_ones_posterior_and_is_not_touched(habit):
    model = mlp()
    expected = covariance(model, k=9)
    habit(model)
    before = snapshot(model)
    close(covariance(model, k=9), expected, 1e-5)
    assert snapshot(model) == before and not getattr(model, "seen", None)


@pytest.mark.filterwarnings("ignore:.*weight_norm. is deprecated")
@pytest.mark.parametrize("rewrite", [nn.utils.weight_norm, partial(prune.l1_unstructured, name="weight", amount=0.3)])
def test_a_weight_that_a_hook_computes_is_left_alone(rewrite):
    model = mlp()
    rewrite(model[0])
    before = snapshot(model)
    fit(model).predict(X)
    assert snapshot(model) == before
    torch.save(model, io.BytesIO())


@pytest.mark.parametrize("by_numpy", [False, True])
def test_a_layer_that_clips_its_weights_clips_only_the_copys(by_numpy):
    def clipped(layer, x):
        if by_numpy:
            np.clip(weight := layer.f[0].weight.detach().numpy(), -0.1, 0.1, out=weight)
        else:
            layer.f[0].weight.data.clamp_(-0.1, 0.1)
        return layer.f(x)

    model = Custom(clipped, f=mlp())
    before, twin = snapshot(model), copy.deepcopy(model.f)
    twin[0].weight.data.clamp_(-0.1, 0.1)
    close(covariance(model), covariance(twin), 1e-5)
    assert snapshot(model) == before


GLOBALS = {}


def test_a_model_that_reaches_itself_through_a_global_is_refused_untouched():
    model = GLOBALS["model"] = Custom(lambda m, x: GLOBALS["model"].f(x), f=nn.Sequential(nn.BatchNorm1d(4), mlp()))
    before = snapshot(model)
    with pytest.raises(subspan.InputError, match="cannot be copied: its code reaches f.0.num_batches_tracked"):
        fit(model)
    assert snapshot(model) == before


def test_an_exported_model_is_fitted():
    model = mlp().eval()
    exported = torch.export.export(model, (X,), dynamic_shapes=({0: torch.export.Dim.AUTO},)).module()
    close(covariance(exported), covariance(model), 1e-5)


def scripted():
    return torch.jit.RecursiveScriptModule(torch._C.ScriptModule("__torch__.Empty", torch._C.CompilationUnit(), True))


def sharded():
    from torch.distributed.fsdp import FSDPModule

    return type("Sharded", (nn.Linear, FSDPModule), {"__new__": lambda kind, *_: object.__new__(kind)})(4, 3)


UNSUPPORTED = {
    "is TorchScript": scripted,
    "sharded by FSDP": sharded,
    "weight holds no numbers": lambda: nn.Linear(4, 3, device="meta"),
    "0.weight holds no numbers": lambda: nn.Sequential(nn.LazyLinear(3)),
}


@pytest.mark.parametrize("words", UNSUPPORTED)
def test_a_model_that_cannot_be_copied_is_refused_with_the_reason(words):
    with pytest.raises(subspan.InputError, match=words):
        fit(UNSUPPORTED[words]())


def test_ctrl_c_at_any_moment_spoils_neither_the_model_nor_the_posterior():
    model = Custom(lambda m, x: m.f(x), f=nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 3)))
    posterior, before, rng = fit(model, k=5), snapshot(model), random.Random(0)
    expected, earlier = posterior.predict(X).covariance, signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(2e-4, 4e-3))
                for _ in range(100):
                    posterior.predict(X[:5])
            except KeyboardInterrupt:
                pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    assert snapshot(model) == before and torch.is_grad_enabled()
    assert_array_equal(posterior.predict(X).covariance, expected)


@pytest.mark.parametrize("kind", ["mlp", "parametrised"])
def test_threads_get_the_numbers_of_one(kind):
    posterior = fit(KINDS[kind][0](), projection="pca", k=3)
    draws = st.sample_subspace(posterior, (X, Y), 10)
    for predict in (posterior.predict, draws.predict):
        expected = predict(X).covariance
        with ThreadPoolExecutor(4) as pool:
            for prediction in pool.map(predict, [X] * 12):
                assert_allclose(prediction.covariance, expected, rtol=1e-6)


def test_threads_do_not_mix_what_a_hook_keeps_in_a_global():
    def forward(m, x):
        m.body(x)
        time.sleep(0.002)
        return m.head(GLOBALS["features"].tanh())

    model = Custom(forward, body=nn.Linear(4, 4), head=nn.Linear(4, 3))
    model.body.register_forward_hook(lambda _, __, output: GLOBALS.update(features=output))
    posterior, inputs = fit(model), [X + shift for shift in range(12)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(posterior.predict, inputs))
    for prediction, x in zip(found, inputs, strict=True):
        assert_array_equal(prediction.covariance, posterior.predict(x).covariance)


def test_a_model_that_was_made_in_inference_mode_is_fitted():
    with torch.inference_mode():
        model = mlp()
    twin = mlp()
    twin.load_state_dict(model.state_dict())
    close(covariance(model), covariance(twin), 1e-6)


@pytest.mark.parametrize("how", [{"k": 10}, {"parameters": "3"}, {"projection": "pca", "k": 3}])
def test_a_posterior_that_was_unpickled_in_inference_mode_gives_gradients(how):
    posterior, at = fit(mlp(), **how), X[:3].clone().requires_grad_()
    with torch.inference_mode():
        twin = pickle.loads(pickle.dumps(posterior))
    expected, found = (torch.autograd.grad(each.module()(at)[1].sum(), at)[0] for each in (posterior, twin))
    close(found, expected.numpy(), 1e-6)


def test_a_checkpoint_changes_no_gradient_and_no_draw():
    body, head = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Dropout()).double(), nn.Linear(6, 3).double()
    found = []
    for run in (lambda body, x: body(x), partial(checkpoint, use_reentrant=False)):
        model = Custom(lambda m, x, run=run: m.head(run(m.body, x)), body=body, head=head)
        at = X[:3].double().requires_grad_()
        slopes = torch.autograd.grad(sum(part.sum() for part in fit(model, parameters="head").module()(at)), at)[0]
        found.append((slopes, st.sample_subspace(fit(model, k=3), (X, Y), 5).weights))
    for plain, checkpointed in zip(*found, strict=True):
        close(checkpointed, np.asarray(plain), 1e-9)


def test_a_posterior_follows_its_model_to_64_bits_and_survives_pickling():
    model = mlp()
    posterior = fit(model, k=10)
    expected = posterior.predict(X).covariance
    close(pickle.loads(pickle.dumps(posterior)).predict(X).covariance, expected, 1e-9)
    model.double()
    close(posterior.predict(X.double()).covariance, expected, 1e-5)
    assert posterior.audit((X.double(), Y), X[:2].double(), 1e-7).gap <= 1e-7


def test_only_the_tensors_that_the_outputs_use_must_stay_and_a_refusal_names_one():
    def forward(m, x):
        m.auxiliary(x.to(m.spare.weight.dtype))
        return m.head(m.body(x)) + (m.rare(x) if x.max() > 5 else 0)

    parts = {name: nn.Linear(4, 3) for name in ("body", "spare", "auxiliary", "rare")}
    model = Custom(forward, head=nn.Linear(3, 3), **parts)
    posterior = fit(model, parameters="head")
    posterior.save("posterior.npz")
    expected = posterior.predict(X).covariance
    for name in ("spare", "auxiliary", "rare"):
        parts[name].reset_parameters()
    for each in (posterior, st.load("posterior.npz", model)):
        assert_array_equal(each.predict(X).covariance, expected)
        with pytest.raises(subspan.InputError, match="changed since it was fitted, at rare.bias, rare.weight"):
            each.predict(X + 9)
    model.body.bias.data += 1
    with pytest.raises(subspan.InputError, match="other weights, at body.bias;"):
        st.load("posterior.npz", model)


def test_what_a_model_notes_in_its_buffers_as_its_user_runs_it_is_no_change():
    def forward(m, x):
        m.calls += 1
        m.table = torch.arange(3.0) if m.table is None else m.table
        return m.f(x) + m.table

    model = Custom(forward, f=mlp())
    model.register_buffer("calls", torch.zeros(()))
    model.register_buffer("table", None)
    posterior = fit(model)
    expected = posterior.predict(X).covariance
    model(X)
    assert_array_equal(posterior.predict(X).covariance, expected)


def test_a_posterior_works_again_once_its_adapter_is_switched_back():
    model = Custom(lambda m, x: m.adapters[m.active](x), adapters=nn.ModuleDict({"a": mlp()}), active="a")
    posterior = fit(model)
    expected, model.adapters["b"], model.active = posterior.predict(X).covariance, mlp(), "b"
    with pytest.raises(subspan.InputError, match="another function"):
        posterior.predict(X)
    model.active = "a"
    assert_array_equal(posterior.predict(X).covariance, expected)


def test_a_change_that_shows_only_away_from_the_middle_of_the_data_is_noticed():
    model, x = nn.Sequential(nn.Hardtanh(), mlp()), vectors(300)
    st.fit(model, (x, x[:, :3]), "regression").save("posterior.npz")
    model[0] = nn.Identity()
    with pytest.raises(subspan.InputError, match="another function"):
        st.load("posterior.npz", model)


def test_a_lora_classifier_that_is_saved_and_reloaded_opens_its_posterior():
    from peft import LoraConfig, PeftModel, get_peft_model
    from transformers import AutoModelForSequenceClassification

    build, draw = KINDS["bert"]
    build().bert.save_pretrained("base")
    base = partial(AutoModelForSequenceClassification.from_pretrained, "base")
    config = LoraConfig(task_type="SEQ_CLS", r=2, target_modules=["query"], init_lora_weights=False)
    model, x = get_peft_model(base(), config), draw(20)
    posterior = st.fit(model, (x, torch.arange(20) % 3), "classification")
    model.save_pretrained("adapter")
    posterior.save("posterior.npz")
    served = PeftModel.from_pretrained(base(), "adapter")
    assert any(not value.equal(served.state_dict()[name]) for name, value in model.state_dict().items())
    assert_array_equal(st.load("posterior.npz", served).predict(x).probabilities, posterior.predict(x).probabilities)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("setting", [lambda: -1.0, lambda: torch.ones(4), lambda: np.ones(4, np.float32)])
def test_a_global_variable_that_changes_the_function_is_noticed(setting, is_large, monkeypatch):
    monkeypatch.setattr(_identity, "SMALL_MODEL", 0 if is_large else _identity.SMALL_MODEL)
    GLOBALS["scale"] = setting()
    model = Custom(lambda m, x: m.f(x * torch.as_tensor(GLOBALS["scale"])), f=mlp())
    posterior, network = fit(model), st.Network(model, (X, Y), "regression")
    expected = posterior.predict(X).covariance
    GLOBALS["scale"] *= 2
    for each in (posterior, posterior, network):
        with pytest.raises(subspan.InputError, match="another function"):
            each.predict(X)
    GLOBALS["scale"] /= 2
    assert_array_equal(posterior.predict(X).covariance, expected)


def test_the_model_only_ever_gets_inputs_like_its_own_and_none_is_stored():
    seen = []

    def forward(m, table, lengths, shares):
        seen.append((table.detach(), lengths, shares.detach()))
        return m.f(table) + m.codes(table[:, 0].long()) + shares.log() / lengths[:, None]

    table = torch.cat([10.0 * torch.randint(3, (40, 1)), 100 * vectors(40)[:, 1:]], 1)
    x = {"table": table, "lengths": 2 + 3 * tokens(40)[:, 0], "shares": vectors(40)[:, :3].softmax(1)}
    fit(Custom(forward, f=nn.Linear(4, 3), codes=nn.Embedding(21, 3)), x).save("posterior.npz")
    tables, lengths, shares = map(torch.cat, zip(*seen, strict=True))
    assert set(tables[:, 0].tolist()) == {0, 10, 20} and set(lengths.tolist()) == set(x["lengths"].tolist())
    assert_allclose(shares.sum(1), 1, rtol=1e-6)
    assert not np.isin(np.load("posterior.npz")["probe_input_0"][:, 1:], table).any()


def test_texts_too_few_to_hide_among_are_not_stored_and_a_change_is_still_noticed():
    model = Custom(lambda m, x: m.scale * m.table(x).mean(1), table=nn.Embedding(9, 3), scale=1)
    posterior = st.fit(model, (tokens(2), Y[:2]), "regression")
    model.scale = 2
    with pytest.raises(subspan.InputError, match="another function"):
        posterior.predict(tokens(3))
    posterior.save("posterior.npz")
    assert not any("probe" in name for name in np.load("posterior.npz"))


def test_a_full_device_is_not_taken_for_another_function():
    def forward(m, x):
        if GLOBALS["is_full"]:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return m.f(x)

    GLOBALS["is_full"] = False
    posterior = fit(model := Custom(forward, f=mlp()))
    posterior.save("posterior.npz")
    GLOBALS["is_full"] = True
    for call in (lambda: posterior.predict(X), lambda: st.load("posterior.npz", model)):
        with pytest.raises(torch.OutOfMemoryError):
            call()
