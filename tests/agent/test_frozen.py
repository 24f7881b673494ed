"""`@frozen` gives what `@dataclass(frozen=True)` gives."""

import dataclasses

import pytest

from vllm_cluster.contract.frozen import frozen


@pytest.fixture(params=[frozen, dataclasses.dataclass(frozen=True)], ids=["ours", "python's"])
def kinds(request):
    @request.param
    class Base:
        name: str
        keys: list = dataclasses.field(default_factory=list, compare=False)

    @request.param
    class Child(Base):
        port: int = 22

    return Base, Child


@pytest.mark.parametrize("base_first", [True, False])
def test_an_instance_has_its_own_fields_whichever_class_was_used_first(kinds, base_first):
    base, child = kinds
    if base_first:
        base("a")
    one = child("a", port=1)

    assert (vars(one), vars(base("a"))) == ({"name": "a", "keys": [], "port": 1}, {"name": "a", "keys": []})
    assert repr(one).endswith("Child(name='a', keys=[], port=1)")
    assert {one, child("a", ["not compared"], 1)} == {dataclasses.replace(child("a"), port=1)}
    assert child("a") not in (one, base("a"))
    assert one.keys is not child("a").keys


def test_the_first_instance_is_checked_and_frozen_too(kinds):
    base, child = kinds
    with pytest.raises(TypeError, match="name"):
        base()
    with pytest.raises(dataclasses.FrozenInstanceError):
        child("a").port = 1
