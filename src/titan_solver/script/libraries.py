"""The third-party libraries that a script can import."""

# Maps each package to the distribution that it is copied from when the sandbox is built.
LIBRARIES = {
    "dateutil": "python-dateutil",
    "mpmath": "mpmath",
    "sympy": "sympy",
    "tzdata": "tzdata",
}
