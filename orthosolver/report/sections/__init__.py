"""The parts of a report, each the answer to one question of its reader."""
