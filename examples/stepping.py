"""Step one patient to lunch, and compare on copies what a missed and a late bolus do."""

from isletguard import api

if __name__ == "__main__":
    only_my_meals = api.Conditions(usual_meal_g=0)
    on_time = api.Simulation("adult#002", days=1, conditions=only_my_meals)
    on_time.step(minutes=12 * 60)
    missed = on_time.copy()

    on_time.eat(60)
    missed.eat(60, announced_g=0)
    missed.step(minutes=45)
    late = missed.copy()
    late.bolus(7.5)

    for name, simulation in {"on time": on_time, "late": late, "missed": missed}.items():
        while simulation.minute < 16 * 60:
            reading = simulation.step().glucose_mg_dl
        peak = simulation.trace().true_glucose_mg_dl.max()
        print(f"{name}: peak {peak:.0f} mg/dL, and the sensor last read {reading:.0f}")
