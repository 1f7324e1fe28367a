package main

// Expressions and schedules name time zones, which an empty container image and Windows do not have.
import _ "time/tzdata"
