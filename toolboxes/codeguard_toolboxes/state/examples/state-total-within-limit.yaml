format: 1
policy: The seats booked on a course never exceed its capacity.
plan: Add up the bookings of each course in the final state, old and new alike. Deny if a total is above the
  course's capacity, or belongs to no course. Exactly the capacity is fine.
code: |
  def after(state, context):
      capacity = {str(course["id"]): course["capacity"] for course in state["after"]["courses"]}
      booked = sum_by(state["after"]["bookings"], "course_id", "seats")
      over = [course for course, seats in booked.items() if seats > capacity.get(course, 0)]
      if over:
          return deny(f"overbooked courses: {over}")
toolboxes: [state]
cases:
  - moment: after
    state:
      after:
        courses: [{id: 7, capacity: 10}]
        bookings: [{id: 1, course_id: 7, seats: 6}, {id: 2, course_id: 7, seats: 4}]
    expect: allow
  - moment: after
    state:
      after:
        courses: [{id: 7, capacity: 10}]
        bookings: [{id: 1, course_id: 7, seats: 6}, {id: 2, course_id: 7, seats: 5}]
    expect: deny
