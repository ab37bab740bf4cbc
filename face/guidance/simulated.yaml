# The timing that the simulated subject keeps. It is too quick for a person.
version: 1
announce: 0s
side_check: {prompt: Turn your head to your left}
steps:
  - {movement: rest, prompt: Keep your face relaxed}
  - {movement: brow_raise, prompt: Raise your eyebrows}
  - {movement: eye_closure, prompt: Close your eyes gently}
  - {movement: tight_eye_closure, prompt: Close your eyes tightly}
  - {movement: smile, prompt: Smile as widely as you can}
  - {movement: snarl, prompt: Wrinkle your nose and lift your upper lip}
  - {movement: cheek_puff, prompt: Puff out your cheeks}
  - {movement: whistle, prompt: Purse your lips as if to whistle}
