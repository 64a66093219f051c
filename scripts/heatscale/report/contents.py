"""All that a report says, before it is drawn, written or printed."""

from collections.abc import Sequence
from dataclasses import dataclass

from heatscale.report import tables, words
from heatscale.report.advice import Advice, advise
from heatscale.report.cautions import cautions
from heatscale.report.measures import Folder, study_key
from heatscale.report.portability import portability_table
from heatscale.report.scaling import Scaling, scalings
from heatscale.report.tables import Table


@dataclass(frozen=True)
class Section:
    """On one study."""

    name: str  # that its files start with
    scaling: Scaling
    advice: list[Advice]  # one for each folder that has the study
    headline: list[Table]  # beside the recommendation
    points: list[Table]
    details: list[Table]

    @property
    def title(self) -> str:
        return words.title(self.scaling) + ", simulated" * self.scaling.simulated


class Contents:
    def __init__(self, folders: Sequence[Folder]) -> None:
        self.folders, self.studies = folders, scalings(folders)
        self.advice = advise(folders, self.studies)
        self.cautions = cautions(folders, self.studies, self.advice)
        self.rejected = tables.rejected(folders)
        # Names come from the plan, so that they stay the same while a sweep fills in.
        planned = dict.fromkeys(study_key(point) for folder in folders for point in folder.results.points)
        self.names = dict(zip(planned, words.file_names(name for name, *_ in planned), strict=True))
        self.sections = list(map(self._section, self.studies))

    def _section(self, scaling: Scaling) -> Section:
        key = study_key(scaling.base.point)
        advice = [each for each in self.advice if study_key(each.scaling.base.point) == key]
        headline = [portability_table(scaling), tables.across_folders(scaling)]
        points = [tables.points(scaling), tables.exchange(scaling)]
        details = [*(table for each in advice for table in tables.standings(each)), tables.circumstances(scaling)]
        filled = ([table for table in each if table.rows] for each in (headline, points, details))
        return Section(self.names[key], scaling, advice, *filled)
