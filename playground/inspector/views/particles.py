# OLD: views/distortion.py
from playground.inspector.views.distortion import particles_chart

figure = particles_chart
