"""From a run to what is shown: view state, plotly figures, and the one JS renderer."""
