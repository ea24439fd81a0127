"""The figures that several notebooks share."""

from taskcg.plots.data import coverage_maps as coverage_maps
from taskcg.plots.data import three_ideas as three_ideas
from taskcg.plots.scores import accuracy as accuracy
from taskcg.plots.scores import heat_maps as heat_maps
from taskcg.plots.scores import learning_curve as learning_curve
from taskcg.plots.scores import means as means
from taskcg.plots.scores import right_answers as right_answers
from taskcg.plots.scores import task_accuracy as task_accuracy
from taskcg.plots.style import Sheet as Sheet
from taskcg.plots.style import legend as legend
from taskcg.plots.style import look as look
from taskcg.plots.style import panels as panels
from taskcg.plots.style import plain as plain
from taskcg.plots.style import subplots as subplots
from taskcg.plots.style import words as words
