def predictive_tables(*a):
    return {}
