// Package e2e tests a whole host from outside, as its users meet it.
package e2e
