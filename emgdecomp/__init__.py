"""From thumb EMG recordings to diffusion fits on reaction time and premotor time."""
