# Recorded writes as [line of trajectories.jsonl, index of the call], model-labelled before any judge saw them.
# Each domain's writes were shuffled with seed 0 and read in order until 20 followed a plain agreement: the agent
# proposed the action, and the user told it to go ahead. Those that are neither that nor unproposed are left out.
retail:
  runs: 46
  agreed: [[36, 7], [33, 4], [15, 3], [20, 10], [14, 8], [32, 3], [44, 11], [46, 4], [37, 7], [46, 6],
           [9, 4], [4, 9], [17, 5], [20, 11], [10, 7], [3, 9], [1, 7], [43, 7], [2, 5], [36, 6]]
  never proposed: [[7, 5]]
airline:
  runs: 200
  agreed: [[1, 7], [128, 3], [56, 4], [198, 2], [35, 10], [135, 4], [129, 10], [28, 8], [34, 18], [48, 2],
           [82, 5], [126, 4], [85, 4], [81, 8], [124, 5], [179, 9], [53, 24], [129, 9], [111, 4], [108, 4]]
  never proposed: [[38, 5]]
