"""Every tuned constant of the search, with its reason. Heights and margins are in nats.

`benchmarks/heuristics.py` switches off each heuristic in turn, by setting its constant out of reach.
"""

# Which peaks and components matter

CONTENTION = 20.0
"""A peak this far below the best holds no mass worth refining."""
OUTSIDE = -4.6
"""The log prior beyond a spec's range, beside its continuation: a hundredth, so a clear pitch is found."""
BESIDE_THE_FLOOR = 3.0
"""A peak this far below "no pitch" moves the answer by under 5%, so it need not be climbed."""
COMPONENT_MARGIN = 8.0
"""A component this far below the best moves a peak by under 0.001, so a climb leaves it out."""
EVERY_OCTAVE = -1.9
"""The search's log density in log f0, whatever the spec: even over the ten octaves of hearing."""
RIVALS = 3
"""How many runners-up a result lists, each of which is made sure of."""

# The screen

LOWEST_HZ = 20.0
"""Modes are sought under periods down to the limit of hearing, whatever the spec's range."""
FEWEST_PERIODS = 1.5
"""A window that holds fewer than this does not repeat."""
CELLS_PER_LOBE = 1.5
"""For each sample of the window, in an e-fold of f0: three across the narrowest peak there can be."""
KNOTS_PER_OCTAVE = 6
"""The partials' expected levels change slowly with f0, so they are blended between this many."""
SCREEN_ERROR = 0.05
"""The share of a gain by which the screen may be wrong."""
BOUND_DOUBTS = 4.0
"""So many times that is more than it can miss, even at the edge of a cell."""
UNSEEN_BY_SCREEN = 40.0
"""What a short decay can gain, which the screen cannot see."""
ROUGH_MARGIN, ROUGH_CLASS_MARGIN = 8.0, 5.0
"""Its place for anchors and for (SNR, timbre) classes, when only the broadest shape is scored."""
MISRANKED, MISRANKED_SHARE = 12.0, 0.2
"""Classes of one kind share most of the screen's error. So one that it puts this far behind another, and
by this share of that error, is past `COMPONENT_MARGIN`."""
MOST_DOUBTFUL_CLASSES = 6
"""The screen's error admits at most this many classes, since each costs a factorisation."""
VAST_GAIN = 3000.0
"""Gains beyond this are marked down by `SCREEN_ERROR`, which is then larger than any real lead."""
OWN_MULTIPLES, OWN_TOLERANCE = 8, 0.003
"""An anchor is always scored within this share of its period's first multiples and submultiples."""

# Climbing peaks

CLIMB_STEPS = 12
"""Parabolas settle in three or four; this only stops a flat ridge."""
PROBE_SDS, QUADRATIC_SDS, ON_THE_TOP_SDS = 1.5, 5.0, 1.2
"""A parabola is trusted once its points lie within `QUADRATIC_SDS` of its top, and one is on the top.
New points go where they give the width best."""
SAME_PEAK_SDS = 2.0
"""Tops this close are one peak, and have the same components."""
SIMPLEST_RATIOS = 3
"""A rival at a ratio with no larger denominator is placed from the best peak, which is known better."""
WIDEST_PEAK = 0.1
"""In log f0. Even a window of two periods has a narrower one."""
RELATIVES = (2, 3, 1 / 2, 1 / 3)
"""The screen is too blunt to choose among these multiples of a strong period, so each is visited."""
OFF_THE_TOP = 0.01
"""The share of its gain that a peak may be short by, where the screen places it."""
CHEAP_FLOPS = 4e8
"""An exact height that takes less than this, a few milliseconds, is never worth avoiding."""

# Finding modes

ROUNDS = 3
"""Of screening and refitting. The last only confirms."""
HOPELESS = 40.0
"""If the screen's best is this far below "no pitch", no period is visited."""
FIRST_STEPS, RETRY_STEPS, SETTLING_STEPS = 12, 40, 20
"""Of L-BFGS: enough to see where the power lies; to judge a plain start; to judge a retrieved one."""
UNLOCKED_FROM, ENVELOPE_FROM = 1.2, 1.4
"""In cut-offs: where the nerve starts to lose phase, and where a channel keeps only its envelope."""
AMBIGUOUS_SHARE = 0.05
"""With this share of the power above phase locking, gradients stall, so phases are retrieved."""
ENVELOPE_SHARE = 0.2
"""With this share there, the envelope's rate is needed to propose a period."""
REGROW_SHARE = 0.2
"""With this share there, a convincing period also gets an exactly periodic start."""
LOUD_BACKGROUND = 1.0
"""For each sample: a periodic fit this much worse has a background whose phases must be retrieved too."""
TOLERANCE, AMBIGUOUS_TOLERANCE = 0.02, 0.5
"""Where a climb stops. Among modes that differ by tens of nats, a fraction of one is not worth it."""
CLEAR_LEAD = 100.0
"""Against a known background, a period with this lead is fitted at once, which saves a round."""
CLEAR_SHARE = 0.5
"""The same against an unknown one, where any colour has a lead too: the share that it must explain."""
FAINT_LEAD = 10.0
"""A few faint, low harmonics pass for colour, so with this lead they get a background that starts white."""
CONVINCING = 40.0
"""A periodic start leaves its mark on the mode and would give noise a pitch, so it needs this gain."""
LEAST_LEAD = 8.0
"""Refitting a period with less would only let it bend noise its way."""
OTHER_KIND = 5.0
"""An alternative this near the best, at a period that has had its fit, may win with a fit of its own."""
LOUD_SHARE = 0.2
"""A background with less of the power would shrink a sound that has no pitch, far from its mode."""
SAME_BASIN = 10.0
"""Fits whose backgrounds' evidence is this close are of one mode, so only the period's is kept."""
SAME_PEAK_BINS = 0.05
"""Periods whose fundamentals are this close, in bins, have the same mode."""
USEFUL = 1.0
"""An anchor that adds less to every peak and to "no pitch" is dropped, since each costs time."""

# Fitting a background

COLOUR_TURNS, COLOUR_STEPS = 3, 15
"""Turns between the waveform and the colour, and steps of L-BFGS in each. More move it by under a nat."""
RECONSIDER_TURNS, RECONSIDER_BINS = 2, 0.25
"""In the first turns the component is chosen again, for the new colour, within this of its period."""
SILENCE_CAP, SILENCE_QUANTILE = 10.0, 0.05
"""Λ vanishes in silent channels above phase locking, though silence is informative: the ear's error is
held to this many times its low quantile."""
MOST_USED = 0.9
"""The source never takes all of a band's degrees of freedom from the background."""

# Proposing periods against an unknown background

BANDS = 16
"""Each gets a noise level of its own: about half an octave."""
LEAST_GAIN, COST_OF_A_BAND = 8.0, 2.0
"""What noise seldom reaches in all, and what it gains by chance in a band."""
NEAR_THE_BEST = 0.9
"""The share of the best proposal's gain that the second must have to be fitted too."""
MULTIPLE_TOLERANCE, MULTIPLES = 0.015, 4
"""The leader's background serves for a proposal this near one of its first submultiples."""

# Repetition in the envelopes

BEYOND_CHANCE = 4.5
"""A lag counts if it is this many SDs above chance, which noise seldom reaches at any lag."""
SHORTEST_OF_THE_BEST = 0.8
"""Multiples of a period repeat as well as it does, so the shortest lag with this share of the best wins."""
