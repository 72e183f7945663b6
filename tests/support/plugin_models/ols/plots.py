def list_plots(result, confidence_level):
    yield "The coefficients", lambda ax: ax.plot(result.params.to_numpy())
