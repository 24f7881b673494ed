"""The model files of vllm-project/recipes: a base, one variant, features, and overrides for the hardware."""

from collections.abc import Iterator
from typing import Any

from ..contract.launch import Flags
from ..spec.values import Document
from .documents import mapping, text, texts, variables
from .found import Command, Container
from .hardware import generations, only
from .notes import ImportRefused, Notes, Place
from .options import Options
from .outline import Block
from .script import Reader
from .serve_flags import read_flags

# What the recipes call a family of cards, where we call it otherwise.
_GENERATIONS = {"ascend": "npu", "cpu": "cpu"}
_BRANDS = {"ascend": "huawei", "cpu": "intel"}
_BLACKWELL_ONLY = ("nvfp4", "fp4")


class _Cards:
    """The user's hardware, by the names that a recipe uses for it."""

    def __init__(self, options: Options, variant: Document, notes: Notes) -> None:
        supported = texts(variant.get("supported_hardware"))
        self.exact = (options.hardware or "").lower().replace("-", "_") or "".join(
            supported[:1] * (len(supported) == 1)
        )
        hardware = Options(hardware=self.exact, platform=options.platform, image=options.image).wanted
        if hardware.is_foreign:
            raise ImportRefused(
                f"{self.exact or options.image} is neither NVIDIA nor Ascend. Pass another --hardware."
            )
        self.platform = hardware.platform or "nvidia"
        self.brand = _BRANDS.get(self.platform, self.platform)
        self.generation = _GENERATIONS.get(self.platform) or min(hardware.families, default="")
        self._notes = notes

    def keyed(self, values: Any, *names: str) -> Any:
        """The first of the names that a map by hardware has. Default: the most specific."""
        known = mapping(values)
        specific = [
            name for name in known if Options(hardware=name).wanted.families & {*generations("nvidia")}
        ]
        if specific and not self.generation:
            families = ", ".join(generations("nvidia"))
            self._notes.ask(
                f"The recipe differs for {specific[0]}. Pass --hardware with a card, or one of {families}."
            )
        names = names or (self.exact, self.generation, self.brand, "default")
        return next((known[name] for name in names if name in known), None)

    def of_family(self, layer: Document) -> Document | None:
        found = self.keyed(layer.get("hardware_overrides"), self.generation, self.brand)
        return None if found is None else mapping(found)

    def of_card(self, layer: Document) -> Document:
        is_card = self.exact != self.generation
        return mapping(self.keyed(layer.get("hardware_overrides"), self.exact)) if is_card else {}


def read_model_recipe(recipe: Document, place: Place, reader: Reader) -> None:
    model, notes, options = mapping(recipe["model"]), reader.notes, reader.options
    if "omni" in recipe or "omni" in texts(mapping(recipe.get("meta")).get("tasks")):
        raise ImportRefused(
            f"{place}: this is an omni recipe. A stack serves models that generate text, embed or rerank."
        )
    name, variant = _variant(recipe, options, place, notes)
    cards = _Cards(options, variant, notes)
    _refuse_unfit(recipe, name, variant, cards, place, notes)
    way = "multi_node_tp" if len(options.hosts) > 1 else "single_node_tp"
    strategy = mapping(mapping(recipe.get("strategy_overrides")).get(way))
    _note_strategy(recipe, way, cards, place, notes)
    # A strategy's overrides for a family of cards stand in place of the recipe's and the variant's.
    own = cards.of_family(strategy)
    family = [cards.of_family(recipe) or {}, cards.of_family(variant) or {}] if own is None else [own]
    layers = [model, variant, cards.of_card(variant), strategy, *family, cards.of_card(strategy)]
    layers += _features(recipe, name, way, cards, place, reader)
    flags: Flags = {"model": text(variant.get("model_id") or model.get("model_id") or "")}
    env: dict[str, str] = {}
    for layer in layers:
        for key in ("base_args", "args", "extra_args", "vllm_args"):
            later = read_flags(texts(layer.get(key)), place, notes, options.values)[0]
            opposites = {
                flag.removeprefix("no-") if flag.startswith("no-") else f"no-{flag}" for flag in later
            }
            flags = {flag: value for flag, value in flags.items() if flag not in opposites} | later
        for key in ("base_env", "env", "extra_env"):
            env |= variables(layer.get(key))
    sizes = (
        cards.keyed(one) if isinstance(one, dict) else one for one in (variant.get("tp"), strategy.get("tp"))
    )
    if way == "single_node_tp" and isinstance(tensor := next(filter(None, sizes), None), int):
        flags.setdefault("tensor-parallel-size", str(tensor))
    if not options.parallel and ("tensor-parallel-size" not in flags or way != "single_node_tp"):
        memory = f" It needs {variant['vram_minimum_gb']} GB in all." if "vram_minimum_gb" in variant else ""
        notes.ask(f"{place}: the recipe leaves the number of cards open.{memory} Pass --tensor N.")
    images = (_image(layer, cards) for layer in (variant, model))
    image = cards.of_card(variant).get("docker_image") or next((one for one in images if one is not None), "")
    block = Block(place)
    block.hardware = only(cards.platform)
    container = Container(place, text(image), block=block, is_idle=False)
    reader.found.containers.append(container)
    reader.found.serves.append(Command(place, flags, env, container, block=block))
    if version := variant.get("min_vllm_version") or model.get("min_vllm_version"):
        notes.add("check", f"the recipe needs an image with vLLM {version} or later", place)
    if recipe.get("dependencies"):
        notes.add("left out", "the recipe's dependencies. Build those that you need into the image", place)


def _variant(recipe: Document, options: Options, place: Place, notes: Notes) -> tuple[str, Document]:
    variants, name = mapping(recipe.get("variants")), options.variant or "default"
    if name not in variants and (variants or options.variant):
        raise ImportRefused(
            f"{place}: there is no variant {name}. Pass --variant with one of {', '.join(variants)}."
        )
    if others := [other for other in variants if other != name]:
        notes.add("chosen", f"the variant {name}. --variant takes {', '.join(others)} too", place)
    return name, mapping(variants.get(name))


def _refuse_unfit(
    recipe: Document, name: str, variant: Document, cards: _Cards, place: Place, notes: Notes
) -> None:
    supported = texts(variant.get("supported_hardware"))
    theirs = [Options(hardware=one).wanted for one in supported]
    if supported and not any(
        one.fits(Options(hardware=cards.exact, platform=cards.platform).wanted) for one in theirs
    ):
        notes.ask(
            f"{place}: the variant {name} is for {', '.join(supported)}. Change --variant or --hardware."
        )
    if mapping(mapping(recipe.get("meta")).get("hardware")).get(cards.exact) == "unsupported":
        notes.ask(f"{place}: the recipe says that the model does not run on {cards.exact}.")
    is_other = cards.generation not in ("", "blackwell")
    if variant.get("precision") in _BLACKWELL_ONLY and "precision_hardware" not in variant and is_other:
        notes.ask(f"{place}: the variant {name} needs Blackwell cards. Pass another --variant.")
    if (
        cards.platform == "ascend"
        and not supported
        and "npu" not in mapping(recipe.get("hardware_overrides"))
    ):
        notes.add(
            "check",
            f"the variant {name} is not written for Ascend. Go through its flags and variables",
            place,
        )


def _note_strategy(recipe: Document, way: str, cards: _Cards, place: Place, notes: Notes) -> None:
    listed = texts(recipe.get("compatible_strategies"))
    gate = cards.keyed(mapping(recipe.get("strategy_hardware")).get(way))
    if gate == "unsupported" or (gate is None and listed and way not in listed):
        others = ", ".join(one for one in listed if one != way)
        notes.ask(f"{place}: the recipe rules out {way}, which import follows. It has {others}.")
    elif recipe.get("default_strategy") not in (None, way):
        notes.add(
            "check",
            f"the stack follows the strategy {way}, and the recipe prefers {recipe['default_strategy']}",
            place,
        )


def _features(
    recipe: Document, variant: str, way: str, cards: _Cards, place: Place, reader: Reader
) -> Iterator[Document]:
    features, opt_in = mapping(recipe.get("features")), texts(recipe.get("opt_in_features"))
    opt_in += texts(mapping(recipe.get("hardware_opt_in_features")).get(cards.exact))
    if unknown := [name for name in reader.options.features if name not in features]:
        raise ImportRefused(
            f"{place}: there is no feature {unknown[0]}. It has {', '.join(features) or 'none'}."
        )
    wanted = list(reader.options.features) or [name for name in features if name not in opt_in]
    defaults = mapping(mapping(mapping(recipe.get("variants")).get(variant)).get("default_modes"))
    off = [name for name in features if name not in wanted]
    for name in wanted:
        feature = mapping(features[name])
        modes = {
            key: mapping(one)
            for key, one in mapping(feature.get("modes")).items()
            if _allows(mapping(one), variant, cards)
        }
        if way not in (texts(feature.get("strategies")) or [way]) or (feature.get("modes") and not modes):
            reader.notes.add(
                "left out", f"the feature {name}, which is not for this variant and these cards", place
            )
            continue
        if feature.get("companion"):
            reader.notes.add(
                "check", f"the feature {name} needs a second program, which the stack does not run", place
            )
        if modes:
            key = next(
                (one for one in (defaults.get(name), feature.get("default_mode")) if text(one) in modes), None
            )
            feature = modes[text(key)] if key else next(iter(modes.values()))
            yield feature | mapping(cards.keyed(feature.get("hardware_overrides")))
        else:
            yield feature | (cards.of_family(feature) or {})
    if off:
        reader.notes.add(
            "left out", f"the features {', '.join(off)}. --feature names all that you want", place
        )


def _allows(mode: Document, variant: str, cards: _Cards) -> bool:
    gates = [mapping(mode.get("hardware")).get(name) for name in (cards.exact, cards.generation)]
    return variant in (texts(mode.get("variants")) or [variant]) and "unsupported" not in gates


def _image(layer: Document, cards: _Cards) -> str | None:
    """An image without a maker's name is NVIDIA's. Several CUDA builds are the user's choice."""
    image = layer.get("docker_image")
    if cards.platform != "nvidia":
        image = mapping(image).get(cards.brand)
    elif isinstance(image, dict):
        image = image.get("nvidia", image)
    builds = [text(name) for key, name in mapping(image).items() if key.startswith("cu")]
    return image if isinstance(image, str) else (builds[0] if len(builds) == 1 else "") if builds else None
