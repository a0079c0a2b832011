"""One reply as each model family would write it: "Floor 40." is reasoning, and "I ask 90." is said."""

MARKED = [
    "<think>Floor 40.</think>I ask 90.",
    "<thought>Floor 40.</thought>I ask 90.",
    "<Thinking>\nFloor 40.\n</Thinking>\n\nI ask 90.",
    "<reasoning>Floor 40.</reasoning> I ask 90.",
    "<seed:think>Floor 40.</seed:think>I ask 90.",
    "[THINK]Floor 40.[/THINK]I ask 90.",
    "◁think▷Floor 40.◁/think▷I ask 90.",
    "<|channel>thought\nFloor 40.<channel|>I ask 90.",
    "<|channel|>analysis<|message|>Floor 40.<|end|>"
    + "<|start|>assistant<|channel|>final<|message|>I ask 90.<|return|>",
    "<|start|>assistant<|channel|>analysis<|message|>Floor 40.\n<|channel|>final<|message|>I ask 90.",
    "analysisFloor 40.assistantfinalI ask 90.",
    "<|START_THINKING|>Floor 40.<|END_THINKING|><|START_RESPONSE|>I ask 90.<|END_RESPONSE|>",
    "<|begin_of_thought|>\nFloor 40.\n<|end_of_thought|>\n"
    + "<|begin_of_solution|>\nI ask 90.\n<|end_of_solution|>",
    "<|inner_prefix|>Floor 40.<|inner_suffix|>I ask 90.",
    "<|think|>Floor 40.<|end|><|begin|>assistant<|content|>I ask 90.",
    "<unused94>thought\nFloor 40.<unused95>I ask 90.",
    "<think>\nFloor 40.\n</think>\n<answer>\nI ask 90.\n</answer>",
    "Here is my thought process: Floor 40.\nHere is my response: I ask 90.",
    "Here are my reasoning steps:\nFloor 40.\n[BEGIN FINAL RESPONSE]\nI ask 90.\n[END FINAL RESPONSE]",
    "Floor 40.[/THINK]I ask 90.",
    "Floor 40.\n</thought>\nI ask 90.",
    "Floor 40. </think> I ask 90.",
    "Floor 40. `\n```\n</think>\nI ask 90.",
    "I must <think> hard. Floor 40.\n</think>\nI ask 90.",
    "I ask <think> Floor 40. </think> 90.",
    "I ask <think>\nFloor 40.\n</think> 90.",
    "I ask 90. <thought> Floor 40. </thought>",
]
