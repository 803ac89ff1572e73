"""Config, launch and container files, as trees and commands that know their place. None is ever run."""
