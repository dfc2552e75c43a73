"""LightGBM, XGBoost and CatBoost, each stopped early by the same rule."""
