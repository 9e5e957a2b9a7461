"""A model's coefficients as tables that an engineer can check."""

from models.estimators.contract import Model
from models.estimators.graybox import GrayboxModel
from models.training.tables import Table, number


def coefficient_tables(model: Model) -> list[Table]:
    return [_graybox(model)] if isinstance(model, GrayboxModel) else []


def _graybox(model: GrayboxModel) -> Table:
    rows = [
        [name, reference, *map(number, (site.alpha, site.beta, site.gamma, site.delta)), f"{window:g}"]
        for (name, site), (reference, window) in zip(model.sites.items(), model.slopes, strict=True)
    ]
    header = ["site", "reference", "α, °C", "β", "γ", "δ, s", "slope window, s"]
    return Table(f"site = α + β × reference + γ × {model.supply} + δ × the reference's slope", header, rows)
