"""The stages that only Hopper needs, where the warps that multiply also hold the sums."""
